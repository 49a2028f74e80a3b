skip: false
