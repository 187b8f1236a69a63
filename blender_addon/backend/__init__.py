"""Installing the backend and talking to it. Nothing here imports bpy."""
