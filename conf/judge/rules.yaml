# Rules alone decide. No text leaves the machine.
name: rules
