# DianJin-R1's reward: accuracy plus format. It checks whichever prompt.format is set.
alpha2: 0.0
alpha3: 1.0
alpha4: 0.0
