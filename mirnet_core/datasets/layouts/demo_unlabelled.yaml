# The generated demo set's photos without labels.
format: 1
synthetic: true
photos: photos
