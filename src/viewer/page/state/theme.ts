import { computed, effect, signal } from '@preact/signals';

const KEY = 'hotwarp-theme';
const systemDark = matchMedia('(prefers-color-scheme: dark)');
const isSystemDark = signal(systemDark.matches);
systemDark.addEventListener('change', ({ matches }) => {
  isSystemDark.value = matches;
});

/** Storage may be denied, as it is to some pages opened from a file. */
function stored<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

const chosen = signal(stored((storage) => storage.getItem(KEY)));
export const isDark = computed(() => (chosen.value ? chosen.value === 'dark' : isSystemDark.value));
effect(() => {
  document.documentElement.dataset.theme = isDark.value ? 'dark' : 'light';
});

/** Choosing the system's own theme follows the system again. */
export function toggleTheme(): void {
  const opposite = isDark.value ? 'light' : 'dark';
  const wanted = isDark.value === isSystemDark.value ? opposite : '';
  chosen.value = wanted;
  stored((storage) => storage.setItem(KEY, wanted));
}

/** A colour of the style sheet, for a canvas. */
export function token(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
