"""Clothing fit prediction (Misra, Wan and McAuley, RecSys 2018), and size advice."""
