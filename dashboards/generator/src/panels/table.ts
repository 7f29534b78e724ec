// A table of labels, and of one column for each query.
import { TableSortByFieldStateBuilder } from '@grafana/grafana-foundation-sdk/common';
import type { DynamicConfigValue } from '@grafana/grafana-foundation-sdk/dashboard';
import { PanelBuilder as Table } from '@grafana/grafana-foundation-sdk/table';
import { type Link, toRounds, toSession, toTrace } from '../links.ts';
import { colors, describe, refId, tableQuery } from './base.ts';

export interface LabelColumn {
  label: string;
  heading: string;
  links?: Link[];
}

export interface ValueColumn {
  heading: string;
  unit: string;
  expr: string;
  /** Values from here up are marked. */
  warnFrom?: number;
}

export interface TablePlan {
  title: string;
  description: string;
  /** What to say when there are no rows. */
  empty: string;
  labels: LabelColumn[];
  /** Rows are joined on the labels that all these queries return, and sorted by the first. */
  values: [ValueColumn, ...ValueColumn[]];
}

export const COLUMN = {
  task: { label: 'task', heading: 'Task' },
  type: { label: 'agent_type', heading: 'Agent type' },
  project: { label: 'project_name', heading: 'Project' },
  user: { label: 'user', heading: 'User' },
  agent: { label: 'agent_id', heading: 'Agent', links: toRounds },
  session: { label: 'session_id', heading: 'Session', links: [toSession] },
  title: { label: 'title', heading: 'Title' },
  branch: { label: 'branch', heading: 'Branch' },
  note: { label: 'note', heading: 'Note' },
  trace: { label: 'trace_id', heading: 'Trace', links: [toTrace] },
  exporter: { label: 'store_id', heading: 'Exporter' },
} satisfies Record<string, LabelColumn>;

export function table({ title, description, empty, labels, values }: TablePlan): Table {
  const valueField = (index: number): string => (values.length > 1 ? `Value #${refId(index)}` : 'Value');
  const headings = [
    ...labels.map(({ label, heading }) => [label, heading] as const),
    ...values.map(({ heading }, index) => [valueField(index), heading] as const),
  ];
  const panel = describe(new Table(), { title, description, unit: values[0].unit })
    .targets(values.map(({ expr }, index) => tableQuery(expr, index)))
    .withTransformation({ id: 'merge', options: {} })
    .withTransformation({
      id: 'organize',
      options: {
        includeByName: Object.fromEntries(headings.map(([field]) => [field, true])),
        indexByName: Object.fromEntries(headings.map(([field], index) => [field, index])),
        renameByName: Object.fromEntries(headings),
      },
    })
    .sortBy([new TableSortByFieldStateBuilder().displayName(values[0].heading).desc(true)])
    .noValue(empty)
    // An empty cell would otherwise show the text for an empty table.
    .overrideByRegexp('.*', [{ id: 'noValue', value: '-' }]);

  for (const { heading, links } of labels) {
    // A number's unit would turn an id of digits into a number.
    panel.overrideByName(heading, [{ id: 'unit', value: 'string' }, ...(links ? [{ id: 'links', value: links }] : [])]);
  }
  for (const { heading, unit, warnFrom } of values) {
    panel.overrideByName(heading, [{ id: 'unit', value: unit }, ...marked(warnFrom)]);
  }
  return panel;
}

function marked(from: number | undefined): DynamicConfigValue[] {
  if (from === undefined) return [];
  return [
    { id: 'thresholds', value: colors('text', { orange: from }).build() },
    { id: 'custom.cellOptions', value: { type: 'color-text' } },
  ];
}
