include: [draft-round.yaml]
inputs: {brief: Announce Sunday's maintenance window.}
model:
  round/write: [say: We will be down.]
  round/review: [say: {accepted: false, notes: Give the hours.}]

tests:
  - name: the second draft answers the review and is accepted
    model:
      round#2/write: [say: We will be down on Sunday from 2 to 4.]
      round#2/review: [say: {accepted: true, notes: ""}]
    expect:
      output: We will be down on Sunday from 2 to 4.
      prompts:
        round#2/write: [We will be down., Give the hours.]

  - name: a reviewer who never accepts ends the loop
    expect: {status: failed, error: iteration_limit}

  - name: long drafts use up the budget
    model:
      round/write: [{say: We will be down., tokens: 60000}]
    expect: {status: failed, error: budget_exceeded}
