"""The errors that a check or a measurement can raise, and the assertions that raise them."""


class CheckError(Exception):
    """A server violated a guarantee, or a program failed, so the check or the measurement has failed."""


class RejectedError(CheckError):
    """The server responded with 503, which is a failure unless the client is allowed to retry."""


class SetupError(Exception):
    """This machine cannot run the check, which says nothing about the server."""


# Every error that a client can get: a failed check, a socket or TLS error, a timeout, or an early EOF.
FAILURES = (CheckError, OSError, EOFError)


def expect_equal(name: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise CheckError(f"{name} was {actual!r:.200}, not {expected!r:.200}")


def expect_status(actual: int, expected: int) -> None:
    if actual != expected:
        raise (RejectedError if actual == 503 else CheckError)(f"the status was {actual}, not {expected}")


def describe_error(error: BaseException) -> str:
    return "timed out waiting for a response" if isinstance(error, TimeoutError) else str(error)
