"""What every layer needs: errors, units, chunking, plug-ins and executors."""
