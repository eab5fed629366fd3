"""Linear maps from the tf-idf vectors of texts to a few dense features."""
