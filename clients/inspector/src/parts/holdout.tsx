import type { JSX } from "preact";

import type { Holdout } from "../types.js";
import { plural } from "../words.js";
import { Card, Table } from "./common.js";

const VERDICTS: Record<string, string> = {
  VERDICT_TOO_LITTLE: "too little to tell",
  VERDICT_UNCLEAR: "no clear difference",
  VERDICT_LOWER: "lower with contextd",
  VERDICT_HIGHER: "higher with contextd",
};

const figure = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const change = (value: number): string => value.toLocaleString("en", { style: "percent", signDisplay: "exceptZero" });

export function HoldoutCard({ holdout }: { holdout: Holdout }): JSX.Element {
  return (
    <Card
      title="Against the holdout"
      note={`From the providers' bills for ${plural(holdout.editedSessions, "edited session")}, and for ${plural(holdout.heldOutSessions, "session")} left alone at random.`}
    >
      <Table
        columns={["Measure", "#Edited", "#Held out", "#Change", "#95% interval", "Verdict"]}
        empty=""
        rows={holdout.comparisons.map((each) => {
          const known = each.verdict !== "VERDICT_TOO_LITTLE";
          return [
            each.measure,
            figure(each.edited),
            figure(each.heldOut),
            known ? change(each.change) : "–",
            known ? `${change(each.low)} to ${change(each.high)}` : "–",
            VERDICTS[each.verdict],
          ];
        })}
      />
    </Card>
  );
}
