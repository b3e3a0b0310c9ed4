"""The evidence audit: as the evidence in a prompt thins out, how fast do wrong answers rise?"""
