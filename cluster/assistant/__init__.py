"""The assistant's provider, the campaigns that check its proposals, and where its notes are kept."""
