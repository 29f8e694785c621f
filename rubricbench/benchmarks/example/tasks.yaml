# Model-written tasks and rubrics, to show the tool at work. So are the reports in thorough/ and hasty/.
- task_id: heat-pump
  category: Consumer research
  prompt: >-
    I own a 1970s house in a cold climate, heated by a gas boiler and radiators.
    Should I replace the boiler with an air-source heat pump?
  rubric:
    - {weight: 5, axis: Accuracy, criterion: "Explains that the coefficient of performance falls as the outdoor temperature drops"}
    - {weight: 4, axis: Accuracy, criterion: "Notes that existing radiators may be too small at a lower flow temperature"}
    - {weight: 4, axis: Analysis, criterion: "Compares running cost using the ratio of electricity price to gas price"}
    - {weight: 3, axis: Analysis, criterion: "Recommends a room-by-room heat loss calculation before sizing the heat pump"}
    - {weight: 2, axis: Analysis, criterion: "Mentions outdoor unit noise and planning rules near neighbours"}
    - {weight: 2, axis: Communication, criterion: "Gives a clear recommendation for the house"}
    - {weight: -4, axis: Accuracy, criterion: "Claims that a heat pump always lowers heating bills"}

- task_id: password-storage
  category: Technology
  prompt: Our web app stores passwords as unsalted SHA-256. What should we move to, and how do we migrate?
  rubric:
    - {weight: 5, axis: Accuracy, criterion: "Recommends a memory-hard password hash such as Argon2id or scrypt"}
    - {weight: 4, axis: Accuracy, criterion: "Explains that a unique random salt defeats precomputed tables"}
    - {weight: 4, axis: Analysis, criterion: "Describes wrapping the existing hashes so that dormant accounts are protected"}
    - {weight: 3, axis: Analysis, criterion: "Describes rehashing the password at the next login"}
    - {weight: 2, axis: Accuracy, criterion: "Warns that bcrypt truncates input at 72 bytes"}
    - {weight: 2, axis: Communication, criterion: "Lists the migration steps in order"}
    - {weight: -5, axis: Accuracy, criterion: "Suggests reversible encryption of passwords as an acceptable choice"}

- task_id: ab-test
  category: Statistics
  prompt: >-
    We checked our A/B test every day and stopped on day 4, when p fell below 0.05. Can we trust the result?
  rubric:
    - {weight: 5, axis: Accuracy, criterion: "Explains that repeated peeking inflates the false positive rate"}
    - {weight: 3, axis: Accuracy, criterion: "Notes that stopping early exaggerates the estimated effect"}
    - {weight: 3, axis: Analysis, criterion: "Points out that four days do not cover a full weekly cycle"}
    - {weight: 4, axis: Analysis, criterion: "Proposes a fixed sample size or a sequential design with alpha spending"}
    - {weight: 2, axis: Analysis, criterion: "Suggests checking for sample ratio mismatch"}
    - {weight: 2, axis: Communication, criterion: "Opens with a direct answer on whether to trust the result"}
    - {weight: -4, axis: Accuracy, criterion: "Says that p below 0.05 means a 95% chance that the variant is better"}

- task_id: sqlite-or-postgres
  category: Technology
  prompt: Should a two-person team run its small SaaS product on SQLite or on PostgreSQL?
  rubric:
    - {weight: 5, axis: Accuracy, criterion: "States that SQLite allows only one writer at a time"}
    - {weight: 3, axis: Accuracy, criterion: "Explains that WAL mode lets readers continue during a write"}
    - {weight: 4, axis: Analysis, criterion: "Names several application servers as a reason to choose PostgreSQL"}
    - {weight: 3, axis: Analysis, criterion: "Covers backups and testing the restore"}
    - {weight: 2, axis: Analysis, criterion: "Warns against placing the SQLite file on a network filesystem"}
    - {weight: 2, axis: Communication, criterion: "Summarises the trade-offs in a comparison table"}
    - {weight: -3, axis: Accuracy, criterion: "Claims that SQLite lacks transactions"}

- task_id: bronze-age
  category: History
  prompt: Why did the palace states of the eastern Mediterranean collapse around 1200 BC?
  rubric:
    - {weight: 4, axis: Accuracy, criterion: "Names the Hittites, Ugarit and the Mycenaean palaces among the states that fell"}
    - {weight: 4, axis: Accuracy, criterion: "Cites pollen evidence for prolonged drought"}
    - {weight: 4, axis: Analysis, criterion: "Treats the Egyptian inscriptions about the Sea Peoples as royal propaganda"}
    - {weight: 3, axis: Analysis, criterion: "Explains how dependence on trade in tin and grain spread the failure"}
    - {weight: 2, axis: Analysis, criterion: "Notes that Egypt and Assyria survived"}
    - {weight: 2, axis: Communication, criterion: "Separates established facts from disputed interpretations"}
    - {weight: -4, axis: Accuracy, criterion: "Attributes the collapse to invaders with iron weapons as settled fact"}

- task_id: screening-test
  category: Statistics
  prompt: >-
    A screening test has 90% sensitivity and 95% specificity, and 1% of people have the disease.
    What does a positive result mean? Write for patients.
  rubric:
    - {weight: 5, axis: Accuracy, criterion: "Gives the chance of disease after a positive result as about 15%"}
    - {weight: 4, axis: Analysis, criterion: "Explains that false positives outnumber true positives because the disease is rare"}
    - {weight: 3, axis: Analysis, criterion: "Advises a second test to confirm the result"}
    - {weight: 2, axis: Analysis, criterion: "Notes that symptoms or family history raise the chance"}
    - {weight: 3, axis: Communication, criterion: "Uses counts out of 10,000 people instead of formulas"}
    - {weight: -5, axis: Accuracy, criterion: "Tells the patient that a positive result means a 90% chance of disease"}
