"""Reading, colour correction and cropping: array in, array out."""
