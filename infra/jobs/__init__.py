"""For each command: what it is asked, what it runs in an actor and what it stores."""
