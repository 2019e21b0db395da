library(millrace)
con <- mill_connect()
