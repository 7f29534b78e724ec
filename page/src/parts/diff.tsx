// What a tool call changed in a file.

import type { Hunk, ToolCallDetails } from '@common/types';

export function Diff({ details }: { details: ToolCallDetails }) {
  return (
    <>
      {details.hunks.map((hunk) => (
        <pre key={undefined} class="diff">
          {hunk.new_start !== null && <small class="muted">From line {hunk.new_start}</small>}
          {runsOf(hunk).map(({ sign, lines }) => {
            const Tag = sign === '+' ? 'ins' : sign === '-' ? 'del' : 'span';
            const text = lines.map((line) => `${sign === '-' ? '−' : sign} ${line}`).join('\n');
            return <Tag key={undefined}>{text}</Tag>;
          })}
        </pre>
      ))}
      {details.removed_lines_unknown && <p class="muted">The transcript does not hold the lines that this replaced.</p>}
    </>
  );
}

/** Neighbouring lines of one kind. */
function runsOf(hunk: Hunk): { sign: string; lines: string[] }[] {
  const runs: ReturnType<typeof runsOf> = [];
  for (const line of hunk.lines) {
    const sign = line.charAt(0);
    if (runs.at(-1)?.sign !== sign) runs.push({ sign, lines: [] });
    runs.at(-1)?.lines.push(line.slice(1));
  }
  return runs;
}
