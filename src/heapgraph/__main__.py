from heapgraph.cli.main import main

main()
