"""Two steps of mrjob: the count of each word, and then how many words have each count."""

from collections.abc import Iterator

from mrjob.job import MRJob
from mrjob.step import MRStep


class Spectrum(MRJob):  # type: ignore[misc]
    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper=self.words, combiner=self.total, reducer=self.invert),
            MRStep(reducer=self.total, jobconf={"mapreduce.job.reduces": 2}),
        ]

    def words(self, _: None, line: str) -> Iterator[tuple[str, int]]:
        for word in line.split():
            yield word, 1

    def total[Key](self, key: Key, counts: Iterator[int]) -> Iterator[tuple[Key, int]]:
        yield key, sum(counts)

    def invert(self, _: str, counts: Iterator[int]) -> Iterator[tuple[int, int]]:
        self.increment_counter("words", "distinct")
        yield sum(counts), 1


if __name__ == "__main__":
    Spectrum.run()
