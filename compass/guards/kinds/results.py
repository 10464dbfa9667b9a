"""What a check found."""

from typing import Literal

from pydantic import BaseModel


class Inspection(BaseModel):
    """A built-in check's answer."""

    faults: list[str] = []
    coverage: str = ""  # what it looked at


class CheckResult(Inspection):
    name: str
    status: Literal["OK", "WARN", "FAIL"]
    critical: bool = True
    healed: bool = False
    suggestion: str = ""

    @property
    def blocks(self) -> bool:
        return self.status == "FAIL" and self.critical

    @property
    def heading(self) -> str:
        note = "healed" if self.healed else self.coverage
        return f"{self.status} {self.name}" + (f" ({note})" if note else "")

    @property
    def lines(self) -> list[str]:
        suggested = [f"Suggestion: {self.suggestion}"] if self.suggestion else []
        return [self.heading, *(f"  {line}" for line in self.faults + suggested)]


class CheckReport(BaseModel):
    at: float
    results: list[CheckResult]

    @property
    def failures(self) -> list[CheckResult]:
        return [result for result in self.results if result.status != "OK"]
