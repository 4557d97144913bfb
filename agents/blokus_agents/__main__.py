from blokus_agents.commands import main

if __name__ == "__main__":
    main()
