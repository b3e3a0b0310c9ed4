"""The persistence audit: after one deviating token, do the predictions come back together?"""
