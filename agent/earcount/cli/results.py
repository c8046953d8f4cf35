def export(): pass
def sync(): pass
