from earcount.cli.main import main

main()
