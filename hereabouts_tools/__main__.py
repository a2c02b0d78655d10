from hereabouts_tools.cli import main

main()
