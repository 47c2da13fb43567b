"""What other schedulers hold: sessions, reservations, offers, leases and provided hosts."""
