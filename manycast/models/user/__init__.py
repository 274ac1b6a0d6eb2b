"""Users' models: how their code is found, adapted, versioned and sent to workers."""
