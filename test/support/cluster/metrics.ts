export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** One scrape, in Prometheus's text format. */
export class Metrics {
  readonly samples: Sample[];

  constructor(readonly text: string) {
    this.samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
      name: name!,
      labels: Object.fromEntries(
        [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map((pair) => [pair[1]!, pair[2]!]),
      ),
      value: Number(value),
    }));
  }

  /** The series of that name that have all the given labels. */
  select(name: string, labels: Record<string, string> = {}): Sample[] {
    const wanted = Object.entries(labels);
    return this.samples.filter(
      (each) => each.name === name && wanted.every(([key, value]) => each.labels[key] === value),
    );
  }

  /** 0 if there is no such series. */
  sum(name: string, labels?: Record<string, string>): number {
    return this.select(name, labels).reduce((total, { value }) => total + value, 0);
  }

  errors(cause: string): number {
    return this.sum('nsprobe_agent_errors_total', { cause });
  }
}
