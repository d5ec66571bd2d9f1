from traplake.cli import main

main()
