from linewarden.cli.main import main

main()
