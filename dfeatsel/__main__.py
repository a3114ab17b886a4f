from dfeatsel.cli.main import main

main()
