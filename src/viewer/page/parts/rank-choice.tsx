import type { JSX } from 'preact';

interface Props {
  label: string;
  ranks: number[];
  value?: number;
  onChange: (rank: string | undefined) => void;
}

export function RankChoice({ label, ranks, value, onChange }: Props): JSX.Element {
  return (
    <select
      aria-label={label}
      value={value ?? ''}
      onChange={({ currentTarget }) => onChange(currentTarget.value || undefined)}
    >
      <option value="">All ranks</option>
      {ranks.map((rank) => (
        <option key={rank} value={rank}>
          Rank {rank}
        </option>
      ))}
    </select>
  );
}
