"""The only package that imports Ray. Import its modules after `cluster.connect`, which sets Ray up."""
