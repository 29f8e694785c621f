"""One completion without tools: the baseline for every agent."""

from typing import Any, ClassVar

from rubricbench.core.models import ModelSpec
from rubricbench.core.records import Settings
from rubricbench.core.submissions import Assignment, Submission
from rubricbench.harnesses.conversation import Conversation, as_report

NO_WORKSPACE = "You cannot open files or run code here. Reply with the text of the report itself, in Markdown."


class Chat(Settings):
    runs_commands: ClassVar[bool] = False

    model: ModelSpec

    @property
    def label(self) -> str:
        return f"{self.model.id} (chat)"

    def identity(self) -> dict[str, Any]:
        return {"harness": {"name": "chat"}, "model": self.model.identity()}

    def problems(self) -> list[str]:
        return self.model.problems("model", "MODEL")

    def run(self, assignment: Assignment) -> Submission:
        messages = [{"role": "user", "content": prompt_without_workspace(assignment)}]
        return Conversation(self.model, assignment, messages).conduct(lambda talk: as_report(talk.ask()))


def prompt_without_workspace(assignment: Assignment) -> str:
    brief = assignment.brief
    return f"{brief.prompt}\n\n{NO_WORKSPACE}" if brief.has_workspace else brief.prompt
