- id: draftlock
  name: draftlock verify
  description: Checks that each speculative-decoding pair is still what its newest record says
  entry: draftlock verify
  language: rust
  files: ^pairs/
  pass_filenames: false
- id: draftlock-scan
  name: draftlock scan
  description: Audits each speculative server in the repository's deployment files
  entry: draftlock scan
  language: rust
  pass_filenames: false
