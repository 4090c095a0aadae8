- id: draftlock
  name: draftlock verify
  description: Checks that each speculative-decoding pair is still what its newest record says
  entry: draftlock verify
  language: rust
  files: ^pairs/
  pass_filenames: false
