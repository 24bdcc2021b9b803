from stylegrid.cli.main import main

main(prog_name="stylegrid")
