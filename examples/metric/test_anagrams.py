import unittest

from anagrams import groups


class Groups(unittest.TestCase):
    def test_order_is_kept(self):
        self.assertEqual(groups(["tea", "tan", "eat", "ant"]), [["tea", "eat"], ["tan", "ant"]])

    def test_repeated_letters_count(self):
        self.assertEqual(groups(["aab", "abb"]), [["aab"], ["abb"]])
