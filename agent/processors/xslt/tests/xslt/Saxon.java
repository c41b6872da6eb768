import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import net.sf.saxon.xpath.XPathFactoryImpl;
import org.xml.sax.InputSource;

/** Answers each line, a document, a tab and a path, with the result on one line. */
public class Saxon {
    public static void main(String[] arguments) throws Exception {
        BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            String[] parts = line.split("\t");
            StringReader document = new StringReader(parts[0]);
            String result = new XPathFactoryImpl().newXPath().evaluate(parts[1], new InputSource(document));
            System.out.println(result.replace("\n", ""));
        }
    }
}
