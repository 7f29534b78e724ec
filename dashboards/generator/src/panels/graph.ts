// Node Graphs. The panel finds its fields by name: id, source, target, title, subtitle and mainstat.
import {
  EdgeOptionsBuilder,
  PanelBuilder as NodeGraph,
  NodeOptionsBuilder,
} from '@grafana/grafana-foundation-sdk/nodegraph';
import { copyLabels, maxBy, sumBy } from '../promql.ts';
import { type About, describe, refId, tableQuery } from './base.ts';

const EDGES = { id: 'byRefId', options: refId(0) };

/** The panel writes a unit after the number as it stands, so units here are words. */
interface Plan extends About {
  edges: { expr: string; source: string; target: string };
  /** With `id`, `title` and `subtitle`. Without these, a node shows its id and the sum of the edges that end at it. */
  nodes?: { expr: string; unit: string };
}

export function graph({ edges: { expr, source, target }, nodes, ...about }: Plan): NodeGraph {
  const pairs = `${sumBy('source, target', copyLabels(expr, { source, target }))} > 0`;
  const panel = describe(new NodeGraph(), about)
    .withTarget(tableQuery(pairs))
    .edges(new EdgeOptionsBuilder().mainStatUnit(about.unit))
    .nodes(new NodeOptionsBuilder().mainStatUnit(nodes?.unit ?? about.unit))
    // Renaming changes only what a field is shown as, so the value is copied. As time series, the frames would be joined.
    .withTransformation({
      id: 'calculateField',
      options: { mode: 'reduceRow', reduce: { reducer: 'sum' }, alias: 'mainstat', timeSeries: false },
    })
    // An edge's id is its row's number. Grafana draws no arrowhead if it holds a space or a parenthesis, as names do.
    .withTransformation({
      id: 'calculateField',
      filter: EDGES,
      options: { mode: 'index', alias: 'id', timeSeries: false },
    })
    .withTransformation({
      id: 'convertFieldType',
      filter: EDGES,
      options: { conversions: [{ targetField: 'id', destinationType: 'string' }] },
    });
  if (!nodes) return panel;

  // An edge that ends at no node breaks the panel, so the nodes are the edges' ends, described where they are known.
  const end = (label: string): string => maxBy('id, title', copyLabels(pairs, { id: label, title: label }));
  const ends = `(${end('source')}\nor ${end('target')})`;
  return panel.withTarget(tableQuery(`(${nodes.expr}\nand on (id) ${ends})\nor on (id) 0 * ${ends}`, 1));
}
