sources: {}
