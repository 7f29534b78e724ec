// The files that the session edited, and each file's edits.
import { counted } from '../common/format.ts';
import type { Change, ChangedFile } from '../common/types.ts';
import { bold, colored, dim, fit, type Spans, spread } from '../text.ts';
import { type Line, line, READING, type Scene, type Screen, warning } from './screen.ts';
import { diff } from './tool.ts';

/** A file's earlier edits are listed without their diffs. */
const DIFFS_SHOWN = 40;

export function changes(scene: Scene): Screen {
  const found = scene.details?.changes;
  const screen = { title: 'Changes', wants: { changes: true } };
  if (!found) return { ...screen, lines: [scene.family.turns.size ? READING : NOTHING] };
  const all = found.files.flatMap((file) => file.changes);
  const summary = line(`${counted(found.files.length, 'file')} · ${counted(all.length, 'edit')} ·`, ...sizes(all));
  const lines = all.length ? [summary, line(), ...fileTree(scene, found.files)] : [NOTHING];
  return { ...screen, lines: [...lines, ...warning(scene, found.missing)] };
}

const NOTHING = line(dim("No file was changed with Claude Code's editing tools."));

function fileTree(scene: Scene, files: ChangedFile[]): Line[] {
  let open: string[] = [];
  return files.flatMap((file) => {
    const folders = file.path.split(/[/\\]/);
    const name = folders.pop() ?? '';
    const firstNew = folders.findIndex((folder, depth) => open[depth] !== folder);
    const entered = folders.map((folder, depth) => line(dim(`${'  '.repeat(depth)}${folder}/`)));
    open = folders;
    const authors = [...new Set(file.changes.map((change) => scene.family.nameOf(change.by)))].join(', ');
    const right = [' ', ...fit([dim(authors)], Math.floor(scene.width / 3)), ...fit(sizes(file.changes), 12, 'right')];
    const left = ['  '.repeat(folders.length), name, dim(file.created ? ' new' : '')];
    const row: Line = { spans: spread(left, right, scene.width), opens: { screen: 'file', path: file.path } };
    return [...(firstNew < 0 ? [] : entered.slice(firstNew)), row];
  });
}

export function fileScreen(scene: Scene, path: string): Screen {
  const edits = scene.details?.changes?.files.find((file) => file.path === path)?.changes.toReversed() ?? [];
  const edit = (change: Change): Line[] => [
    {
      spans: spread([bold(scene.family.nameOf(change.by))], sizes([change]), scene.width),
      opens: { screen: 'tool', id: change.tool_call, name: 'Edit' },
    },
    ...diff(scene, scene.details?.tool_calls[change.tool_call]?.hunks ?? []),
    line(),
  ];
  return {
    title: path,
    wants: { changes: true, tool_calls: edits.slice(0, DIFFS_SHOWN).map((change) => change.tool_call) },
    lines: edits.length ? edits.flatMap(edit).slice(0, -1) : [READING],
  };
}

function sizes(all: Change[]): Spans {
  const sum = (kind: 'added_lines' | 'removed_lines') => all.reduce((lines, change) => lines + change[kind], 0);
  return [colored('success', ` +${sum('added_lines')}`), colored('error', ` -${sum('removed_lines')}`)];
}
