format: jb-book
root: book/index
parts:
  - caption: null  # so that it stands under the home page, and is left out of the PDF
    chapters:
      - file: book/workbench
  - caption: What a wrong model estimates
    numbered: 3
    chapters:
      - glob: book/chapters/0[1-6]-*
  - caption: Choosing a model
    numbered: 3
    chapters:
      - glob: book/chapters/0[7-9]-*
  - caption: Choosing with confidence
    numbered: 3
    chapters:
      - glob: book/chapters/1[0-3]-*
  - caption: Wrong on purpose
    numbered: 3
    chapters:
      - glob: book/chapters/1[4-9]-*
  - caption: Exercises
    chapters:
      - glob: exercises/*/*
  - caption: Solutions  # left out unless _config.yml sets publish_solutions
    chapters:
      - glob: solutions/*/*
  - caption: Manual
    chapters:
      - file: book/manual/install
      - file: book/manual/deriving
      - file: book/manual/fitting
      - file: book/manual/simulating
      - file: book/manual/testing
      - file: book/manual/selecting
      - file: book/manual/other-packages
      - file: book/manual/shape-constraints
      - file: book/manual/own-family
      - file: book/manual/limits
      - file: book/manual/checking-answers
      - file: book/manual/writing-questions
      - file: book/manual/grading
      - file: book/manual/publishing
      - file: book/manual/calibration
      - file: book/manual/speed
  - caption: Reference
    chapters:
      - file: book/reference/notation
      - file: book/reference/atlas
      - file: book/reference/theory
      - file: book/reference/api
      - file: book/reference/bibliography
