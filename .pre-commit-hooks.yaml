# The whole tree is scanned, since a package's hook needs the files around it. The cache
# makes that quick.
- id: frisk
  name: frisk
  description: Scan the working tree with the installed frisk
  language: system
  entry: frisk scan --exclude .git .
  pass_filenames: false
  always_run: true
