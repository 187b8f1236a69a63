"""What a person looks like, in attributes, colours and words."""
