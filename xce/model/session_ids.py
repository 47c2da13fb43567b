"""How sessions, reservations and offers are named. They share one counter."""


def format_session(session_id: int, instance: int = 0) -> str:
    return f"s{session_id}.{instance}" if instance else f"s{session_id}"


def format_reservation(reservation_id: int) -> str:
    return f"r{reservation_id}"


def format_offer(loan_id: int) -> str:
    return f"o{loan_id}"
