"""Plans and resources as people read them. Each has a plain form too, which is what `-o json` prints."""
