echo purge
