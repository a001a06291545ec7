"""The only package that imports Ray. Import its modules after making a `Cluster`, which sets Ray up."""
