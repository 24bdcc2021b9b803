"""From a stylizing spec to pictures and rows.

The driver makes a `Plan`, holds it against the root in a `survey`, and feeds the missing tasks to a
`Pool` of actors. A `Ledger` commits what comes back. In each actor, each layer calls the next:

    Worker    files in, files and rows out
    Studio    batches, kept styles, and running out of memory
    Canvas    images: transparency, masks and previews
    Renderer  tensors: tiles, terms and the networks
"""
