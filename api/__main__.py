from eartune.cli import main

main()
