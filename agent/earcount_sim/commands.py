def demo(): pass
def simulate(): pass
