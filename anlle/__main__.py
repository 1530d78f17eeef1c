from anlle.cli import main

main()
