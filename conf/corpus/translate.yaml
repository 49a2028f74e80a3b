# The source in its other language, English or Chinese.
recipe: translate
