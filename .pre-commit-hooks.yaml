- id: draftlock
  name: draftlock verify
  description: Checks that each speculative-decoding pair and its deployments are still what its newest record says
  entry: draftlock verify
  language: rust
  files: ^pairs/|\.(ya?ml|json|toml|sh|bash|sbatch|slurm|service|conf|env)$|(^|/)\.env|(Docker|Container)file
  pass_filenames: false
- id: draftlock-scan
  name: draftlock scan
  description: Audits each speculative server in the repository's deployment files
  entry: draftlock scan
  language: rust
  pass_filenames: false
