"""One module per family of sources. `finsweep.data.catalog` lists them."""
