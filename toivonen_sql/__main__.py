from toivonen_sql.cli import main

main(prog_name="toivonen")
